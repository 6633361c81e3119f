# yaml-language-server: $schema=pipeline.schema.json
description: Watch a folder, and add the orders of each file that is new.
schedule: "*/15 * * * *"
source:
  files: include/data/drop/orders_*.csv
target: {table: orders_drop}
