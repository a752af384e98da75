"""The web pages, served by Airflow's API server behind its authentication."""
