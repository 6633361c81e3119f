# The Astro SDK needs pandas 2.1, which has no build for Python 3.13 or later.
FROM astrocrpublic.azurecr.io/runtime:3.3-12-python-3.12

# include/ is on the path so that the library is imported as `headrace` here as everywhere.
ENV PYTHONPATH=/usr/local/airflow:/usr/local/airflow/include
