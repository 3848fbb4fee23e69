#!/usr/bin/env bash
# parts.sh DIR: builds the programs of a control plane's images that conda-forge has only in old releases.
set -euo pipefail
project=$(cd "$(dirname "$0")/../.." && pwd)
cd "$1"
rm -rf --one-file-system ./*
trap 'tail -20 "$1/log" >&3' ERR
exec 3>&2 >log 2>&1
export CGO_ENABLED=0 GOFLAGS='-mod=mod -trimpath'

# Starting from the project's versions reuses what has been compiled for it.
mkdir source
cd source
cp "$project"/go.{mod,sum} .
etcd=3.6.17 coredns=1.13.2
go get go.etcd.io/etcd/server/v3@v$etcd go.etcd.io/etcd/etcdutl/v3@v$etcd github.com/coredns/coredns@v$coredns
printf %s $etcd >../etcd.version
printf %s $coredns >../coredns.version

# CoreDNS, with only the plugins that kubeadm's Corefile names.
mkdir coredns
{
	echo 'package main; import "github.com/coredns/coredns/coremain"'
	printf 'import _ "github.com/coredns/coredns/plugin/%s"\n' cache errors forward health kubernetes loadbalance loop metrics ready reload
	echo 'func main() { coremain.Run() }'
} >coredns/main.go
go build -ldflags '-s -w' -o ../ ./coredns go.etcd.io/etcd/etcdutl/v3
go build -ldflags '-s -w' -o ../etcd go.etcd.io/etcd/server/v3
