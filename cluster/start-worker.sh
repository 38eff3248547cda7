#!/bin/sh
# Run a Dask worker process for each core, or as many as have 1.5 GB of memory each.
#
#     start-worker.sh CERTIFICATES tls://SCHEDULER:8786 [options of 'dask worker']
set -eu
[ $# -ge 2 ] || { echo "usage: $0 CERTIFICATES ADDRESS [options of 'dask worker']" >&2; exit 2; }
certificates=$1
shift
cores=$(env -u OMP_NUM_THREADS nproc)
fit=$(awk '/^MemTotal/ { n = int($2 / 1572864); print (n > 1 ? n : 1) }' /proc/meminfo)
export DASK_DISTRIBUTED__COMM__REQUIRE_ENCRYPTION=True
# Dask serves HTTP with no password even without its dashboard: serve nothing, and on loopback.
export DASK_DISTRIBUTED__WORKER__HTTP__ROUTES='[]'
export DASK_DISTRIBUTED__WORKER__PROFILE__ENABLED=False
# A worker holds no data to spill, so a paused one would never resume. Past its limit it restarts.
export DASK_DISTRIBUTED__WORKER__MEMORY__PAUSE=False
exec dask worker --protocol tls --no-dashboard --dashboard-address 127.0.0.1:0 \
    --nthreads 1 --nworkers $((cores < fit ? cores : fit)) --memory-limit 8GiB \
    --tls-ca-file "$certificates/ca.pem" \
    --tls-cert "$certificates/worker.pem" --tls-key "$certificates/worker.key" "$@"
