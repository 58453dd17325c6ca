package main

import (
	"os"
	"os/exec"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestTheLibrariesPullInNeitherPgxNorWatermill(t *testing.T) {
	imports, err := exec.Command("go", "list", "-deps", "../../locking/...", "../../delayqueue/...").Output()
	require.NoError(t, err)
	assert.Contains(t, string(imports), "github.com/redis/go-redis")
	assert.NotRegexp(t, "jackc|ThreeDotsLabs", string(imports))
}

func TestNothingInGoModStopsGoInstall(t *testing.T) {
	module, err := os.ReadFile("../../go.mod")
	require.NoError(t, err)
	assert.NotRegexp(t, `(?m)^(replace|exclude)\b`, string(module))
}
