package main

import (
	"cmp"
	"fmt"
	"runtime"
	"runtime/debug"
)

// release is set by the linker, in scripts/dist.sh and the Dockerfile.
var release string

func version() string {
	module := "(devel)"
	if build, ok := debug.ReadBuildInfo(); ok {
		module = cmp.Or(build.Main.Version, module)
	}
	return fmt.Sprintf("lapse %s (%s, %s/%s)", cmp.Or(release, module), runtime.Version(), runtime.GOOS, runtime.GOARCH)
}
