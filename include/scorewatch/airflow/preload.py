"""Import the pipeline in the process that tasks are forked from, so that no task imports it.

Airflow's settings name this module: `[scheduler] mp_forkserver_preload` under the local executor,
and `imports` in `[celery] extra_celery_config` under Celery.
"""

import scorewatch.airflow.factory  # noqa: F401
from scorewatch.pipeline.run import STEPS, import_step

for _module_name in (*STEPS, "fanout", "notify", "emergency"):
    import_step(_module_name)
