# yaml-language-server: $schema=pipeline.schema.json
description: Every page of catfact.ninja's facts, as they come.
schedule: "@weekly"
source:
  connection: catfact_api
  path: /facts
  params: {limit: 100}
  records: data
  pagination: {type: page}
  rate_limit: 100/minute
target: {table: raw_cat_facts, mode: replace}
