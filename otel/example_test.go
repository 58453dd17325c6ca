package otel_test

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"

	api "go.opentelemetry.io/otel"

	"github.com/lapse/lapse/otel"
)

func ExampleSetup() {
	ctx := context.Background()
	telemetry, err := otel.Setup(ctx, "shop")
	if err != nil {
		panic(err)
	}
	defer telemetry.Close()

	checkouts, _ := api.Meter("shop").Int64Counter("checkouts")
	checkouts.Add(ctx, 3)

	scrape := httptest.NewRecorder()
	telemetry.Metrics.ServeHTTP(scrape, httptest.NewRequest(http.MethodGet, "/metrics", nil))
	for line := range strings.Lines(scrape.Body.String()) {
		if strings.HasPrefix(line, "checkouts") {
			fmt.Print(line)
		}
	}
	// Output: checkouts_total 3
}
