"""What people look at: the pages, the emails and the review pack."""

# Where the pages are, below Airflow's own address. Here, since the plugin must import little.
PAGES_PATH = "/scorewatch"
