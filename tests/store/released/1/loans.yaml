name: loans
version: '1'
id: id
score:
  column: pd
  kind: probability
  cutoff: 0.3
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
segments:
- channel
outcomes:
  path: outcomes.csv
  label: bad
  window: 2 months
  date: 'on'
revenue:
  tn: 0.1
  fn: -0.4
  per: amount
