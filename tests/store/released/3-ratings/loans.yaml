name: loans
version: '1'
id: id
score:
  column: grade
  kind: grade
  grades:
  - name: A
    pd: 0.00338
  - name: B
    pd: 0.00643
  - name: C
    pd: 0.01234
  - name: D
    pd: 0.02129
  - name: E
    pd: 0.03612
  - name: F
    pd: 0.06437
  - name: G
    pd: 0.12333
  - name: DEF
    default: true
features:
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
  label: bad
  layout: statuses
  date: day
