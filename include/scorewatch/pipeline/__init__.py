"""The steps of a night, which the DAG and the command line both call."""
