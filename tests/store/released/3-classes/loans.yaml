name: loans
version: '1'
id: id
score:
  kind: classes
  columns:
    low: p_low
    medium: p_medium
    high: p_high
features:
  income: numeric
  channel: categorical
development:
  path: development.parquet
scores:
  path: scores/{date}.parquet
  cadence: monthly
  from: '2026-01-01'
  until: '2026-04-30'
alerts:
  to:
  - risk@example.com
outcomes:
  path: outcomes.csv
  window: 2 months
  label: class
revenue:
  cells:
    low:
      low: 100
      high: -20
    medium:
      medium: 40
    high:
      low: -300
