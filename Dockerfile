FROM apache/airflow:slim-3.4.1-python3.14

COPY --chown=airflow:0 requirements.txt /tmp/
RUN pip install --no-cache-dir -r /tmp/requirements.txt

COPY --chown=airflow:0 . /tmp/scorewatch
RUN pip install --no-cache-dir --no-deps /tmp/scorewatch
