"""The DAGs and the plugin: the only code that imports Airflow."""
