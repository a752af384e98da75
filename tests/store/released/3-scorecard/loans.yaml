name: loans
version: '1'
id: id
score:
  column: pd
  kind: probability
  cutoff: 0.3
  capacity: 30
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
  booked:
    column: decision
    values:
    - approved
alerts:
  to:
  - risk@example.com
outcomes:
  path: outcomes.csv
  window: 2 months
  label: bad
segments:
- channel
revenue:
  tn: 0.1
  fn: -0.4
  per: amount
fairness:
  sex:
    reference: M
