#!/bin/sh
# Run Dask's scheduler with mutual TLS, on port 8786.
#
#     start-scheduler.sh CERTIFICATES [options of 'dask scheduler']
set -eu
[ $# -ge 1 ] || { echo "usage: $0 CERTIFICATES [options of 'dask scheduler']" >&2; exit 2; }
certificates=$1
shift
export DASK_DISTRIBUTED__COMM__REQUIRE_ENCRYPTION=True
# Dask serves HTTP with no password even without its dashboard: serve nothing, and on loopback.
export DASK_DISTRIBUTED__SCHEDULER__HTTP__ROUTES='[]'
# Or it keeps the last 1,000 tasks that it sent to each worker.
export DASK_DISTRIBUTED__ADMIN__LOW_LEVEL_LOG_LENGTH=10
exec dask scheduler --protocol tls --no-dashboard --dashboard-address 127.0.0.1:0 \
    --tls-ca-file "$certificates/ca.pem" \
    --tls-cert "$certificates/scheduler.pem" --tls-key "$certificates/scheduler.key" "$@"
