package main

import (
	"bytes"
	"os"
	"path/filepath"
	"time"
)

// idle counts every statement that PostgreSQL logs, BEGIN and COMMIT too.
func idle(r *rig) {
	const window = 10 * time.Second
	r.load(job{})
	r.exec("ALTER DATABASE postgres SET log_statement = 'all'")
	worker := r.deploy(deployment{config: job{}.mapping(0)})[0]
	statements := func() int {
		return bytes.Count(must(os.ReadFile(filepath.Join(r.stack.Postgres.Dir, "postgres.log"))), []byte("LOG: "))
	}
	time.Sleep(time.Second)
	logged, used := statements(), cpu(worker.PID())
	time.Sleep(window)
	r.record("% of a core", 100*float64(cpu(worker.PID())-used)/float64(window))
	r.record("queries/s", float64(statements()-logged)/window.Seconds())
}
