"""Spark with Iceberg. The argument is its settings, as JSON."""

import json
import sys

from pyspark.sql import SparkSession

from compare.workers.protocol import serve

if __name__ == "__main__":
    spark = SparkSession.builder.config(map=json.loads(sys.argv[1])).getOrCreate()
    serve(lambda sql: spark.sql(sql).collect())
