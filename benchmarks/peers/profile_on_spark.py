"""Profile Parquet files with whylogs on a Spark master, and print JSON: URL FOLDER TURNS."""

import json
import sys
import time

from pyspark.sql import SparkSession
from whylogs.api.pyspark.experimental import collect_dataset_profile_view

if __name__ == "__main__":
    url, folder, turns = sys.argv[1:]
    spark, times = SparkSession.builder.master(url).getOrCreate(), []
    for _ in range(int(turns)):
        start = time.perf_counter()
        view = collect_dataset_profile_view(spark.read.parquet(folder).drop("id", "bad"))
        times.append(time.perf_counter() - start)
    counted = view.get_column("pd").get_metric("counts").n.value
    print(json.dumps({"rows": counted, "seconds": min(times)}))
