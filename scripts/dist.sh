#!/bin/sh
# Builds static release archives in dist/, with their checksums.
#
#   scripts/dist.sh [OS/ARCH ...]    default: Linux and macOS, amd64 and arm64
#
# VERSION names the release; the default comes from git.
set -eu
cd "$(dirname "$0")/.."

version=${VERSION:-$(git describe --tags --always --dirty)}
[ $# -gt 0 ] || set -- linux/amd64 linux/arm64 darwin/amd64 darwin/arm64
stage=$(mktemp -d)
trap 'rm -rf "$stage"' EXIT
mkdir -p dist

for target; do
	name=lapse_${version}_${target%/*}_${target#*/}
	echo "building $name" >&2
	CGO_ENABLED=0 GOOS=${target%/*} GOARCH=${target#*/} \
		go build -trimpath -ldflags "-s -w -X main.release=$version" -o "$stage/$name/lapse" ./cmd/lapse
	cp -R LICENSE docs recipes deploy "$stage/$name"
	cp README*.md "$stage/$name" 2>/dev/null || true
	find "$stage/$name" -name '*.go' -delete
	tar -C "$stage" -czf "dist/$name.tar.gz" "$name"
done

cd dist
if command -v sha256sum >/dev/null; then sum=sha256sum; else sum='shasum -a 256'; fi
$sum "lapse_${version}"_*.tar.gz >SHA256SUMS
cat SHA256SUMS
