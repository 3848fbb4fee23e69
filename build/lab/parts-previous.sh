#!/usr/bin/env bash
# parts-previous.sh DIR: builds the etcd that goes with the previous Kubernetes.
set -euo pipefail
cd "$1"
rm -rf --one-file-system ./*
trap 'tail -20 log >&3' ERR
exec 3>&2 >log 2>&1
export CGO_ENABLED=0 GOFLAGS='-mod=mod -trimpath'

etcd=3.5.36
printf %s $etcd >etcd.version
go mod init lab
go get go.etcd.io/etcd/{server,etcdctl}/v3@v$etcd
go build -ldflags '-s -w' -o etcd go.etcd.io/etcd/server/v3
go build -ldflags '-s -w' -o etcdctl go.etcd.io/etcd/etcdctl/v3
