name: loans
version: '1'
id: id
score:
  column: estimate
  kind: value
features:
  ltv: numeric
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
  label: lgd
