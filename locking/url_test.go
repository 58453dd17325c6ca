package locking_test

import (
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/require"

	"github.com/lapse/lapse/locking"
)

func TestParseURL(t *testing.T) {
	for url, want := range map[string]redis.UniversalOptions{
		"redis://a":                            {Addrs: []string{"a:6379"}},
		"redis://u:p@ss@a:1/2?read_timeout=1s": {Addrs: []string{"a:1"}, Username: "u", Password: "p@ss", DB: 2, ReadTimeout: time.Second},
		"redis://:100%25@[::1]:1":              {Addrs: []string{"[::1]:1"}, Password: "100%"},
		"redis://a:1?cluster=true":             {Addrs: []string{"a:1"}, IsClusterMode: true},
		"redis://a:1?addr=b:2":                 {Addrs: []string{"a:1", "b:2"}, IsClusterMode: true},
		"redis://:s@a:1/3?master_name=m&addr=b:2&username=u&password=p@ss": {
			Addrs: []string{"a:1", "b:2"}, MasterName: "m", DB: 3, SentinelPassword: "s", Username: "u", Password: "p@ss",
		},
	} {
		got, err := locking.ParseURL(url)
		require.NoError(t, err, url)
		require.Equal(t, want, *got, url)
	}
	got, err := locking.ParseURL("rediss://a")
	require.NoError(t, err)
	require.Equal(t, "a", got.TLSConfig.ServerName)
}

func TestURLErrorsExplainAndKeepSecrets(t *testing.T) {
	for url, want := range map[string]string{
		"":                                            "must start with redis://",
		"user:hunter2@a:1":                            "must start with redis://",
		"redis://:hunter2%@a":                         "%25",
		"redis://u:hunter2/x@a":                       "%2F",
		"redis://hunter2:12/x@a":                      "%2F",
		"redis://:x@hunter2?y@a":                      "%3F",
		"redis://:x@hunter2#y@a":                      "%23",
		"redis://:hunter2@":                           "no host",
		"redis://:hunter2@a/x":                        "database number",
		"redis://:hunter2@a?tiemout=1":                "tiemout",
		"redis://:hunter2@a?addr=b":                   "host:port",
		"redis://:hunter2@a/1?cluster=true":           "only database 0",
		"redis://a?cluster=maybe":                     "true or false",
		"redis://a?master_name=":                      "master_name",
		"redis://a?password=hunter2":                  "for Sentinel",
		"redis://a?master_name=m&password=x&hunter2":  "%26",
		"redis://a?master_name=m&password=hunter2%zz": "%25",
	} {
		_, err := locking.Dial(url)
		require.ErrorContains(t, err, want, url)
		require.NotContains(t, err.Error(), "hunter2", url)
	}
}
