#!/bin/sh
# Make an authority in DIR, and a key and certificate for each NAME. What exists is kept.
#
#     make-certificates.sh DIR [NAME...]      the names default to: scheduler worker client
#
# Dask checks the signature and not the name, so any one of these keys can run code on the cluster.
set -eu
[ $# -ge 1 ] || { echo "usage: $0 DIR [NAME...]" >&2; exit 2; }
umask 077
mkdir -p -- "$1"
cd -- "$1"
shift
[ $# -ge 1 ] || set -- scheduler worker client

certify() {
    name=$1
    shift
    [ ! -e "./$name.pem" ] || return 0
    # An empty configuration, because the system's would make every certificate an authority.
    said=$(openssl req -x509 -config /dev/null -newkey ec -pkeyopt ec_paramgen_curve:P-256 \
        -nodes -subj "/CN=reelsift $name" -keyout "./$name.key" -out "./$name.pem" "$@" 2>&1) ||
        { echo "$said" >&2; exit 1; }
    chmod 600 "./$name.key"
    chmod 644 "./$name.pem"
    echo "Made $PWD/$name.pem and $name.key"
}

certify ca -days 3650 \
    -addext basicConstraints=critical,CA:TRUE,pathlen:0 -addext keyUsage=critical,keyCertSign
for each; do
    certify "$each" -days "${DAYS:-825}" -CA ca.pem -CAkey ca.key \
        -addext basicConstraints=critical,CA:FALSE -addext extendedKeyUsage=serverAuth,clientAuth
done
