package orders_test

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/lapse/lapse/orders"
)

var noon = time.Date(2027, 1, 4, 12, 0, 0, 0, time.UTC)

func TestParseEvent(t *testing.T) {
	for payload, want := range map[string]orders.Event{
		`{"type":"order.created","order_id":"a","deadline":"2027-01-04T12:00:00Z"}`:      orders.Created("a", noon),
		`{"type":"order.created","order_id":"a","deadline":"2027-01-04 20:00:00+08:00"}`: orders.Created("a", noon),
		`{"type":"order.created","order_id":"a","deadline":"2027-01-04t12:00:00z"}`:      orders.Created("a", noon),
		`{"type":"order.created","order_id":"a","deadline":null,"colour":[1]}`:           orders.Created("a", time.Time{}),
		`{"type":"order.paid","order_id":9007199254740993}`:                              orders.Paid("9007199254740993"),
		`{"type":"order.paid","order_id":"a\"\u00e9"}`:                                   orders.Paid(`a"é`),
		`{"type":"order.created","order_id":1,"timeout":"1d"}`:                           {Type: orders.TypeCreated, OrderID: "1", Timeout: 24 * time.Hour},
		`{"type":"order.created","order_id":1,"timeout":"0s"}`:                           {Type: orders.TypeCreated, OrderID: "1", Timeout: 1},
	} {
		got, err := orders.ParseEvent([]byte(payload))
		require.NoError(t, err, payload)
		got.Deadline = got.Deadline.UTC()
		require.Equal(t, want, got, payload)
	}
}

func TestParseEventNamesTheCauseAndKeepsTheID(t *testing.T) {
	for _, tc := range []struct {
		payload, cause string
		id             orders.ID
	}{
		{`{`, "not JSON", ""},
		{`{"type":"order.paid","order_id":7} x`, "text follows", "7"},
		{strings.Repeat(`{"a":`, 13_000), "not JSON", ""},
		{`[]`, "not a JSON object", ""},
		{`{"type":"order.paid"}`, "order_id is missing", ""},
		{`{"type":"order.paid","order_id":1.2e17}`, "neither a string nor an integer", ""},
		{"{\"type\":\"order.paid\",\"order_id\":\"\xff\"}", "UTF-8", ""},
		{`{"type":"order.paid","order_id":"\u0000"}`, "NUL", "\x00"},
		{`{"order_id":7}`, "type is missing", "7"},
		{`{"type":"order.payed","order_id":7}`, `"order.payed" is not`, "7"},
		{`{"deadline":17,"type":"order.created","order_id":7}`, "deadline 17 is not a JSON string", "7"},
		{`{"type":"order.created","order_id":7,"deadline":"2027-01-04T12:00:00"}`, "with an offset", "7"},
		{`{"type":"order.created","order_id":7,"timeout":"-5m"}`, "not a duration", "7"},
		{`{"type":"order.created","order_id":7,"timeout":"5m","deadline":"2027-01-04T12:00:00Z"}`, "give one", "7"},
		{`{"order_id":7,"pad":"` + strings.Repeat("x", orders.MaxEventSize) + `"}`, "the limit is 65536", ""},
	} {
		got, err := orders.ParseEvent([]byte(tc.payload))
		require.ErrorContains(t, err, tc.cause)
		require.Equal(t, tc.id, got.OrderID, tc.cause)
	}
}

func TestNamespaceValidate(t *testing.T) {
	require.NoError(t, orders.Namespace("Shop-eu_2").Validate())
	for _, bad := range []orders.Namespace{"", "a b", "a{b}", `a"`, "pg_x", orders.Namespace(strings.Repeat("a", 64))} {
		require.Error(t, bad.Validate(), bad)
	}
}

// Whatever parses must survive being written and read again.
func FuzzParseEvent(f *testing.F) {
	f.Add([]byte(`{"type":"order.created","order_id":"a","deadline":"2027-01-04T12:00:00+01:00"}`))
	f.Add([]byte(`{"type":"order.deadline_changed","order_id":12,"timeout":"1d2h"}`))
	f.Fuzz(func(t *testing.T, payload []byte) {
		first, err := orders.ParseEvent(payload)
		if err != nil {
			return
		}
		require.True(t, json.Valid(payload))
		written, err := json.Marshal(first)
		require.NoError(t, err)
		second, err := orders.ParseEvent(written)
		require.NoError(t, err)
		require.Equal(t, first.Fields(), second.Fields())
	})
}

func ExampleParseEvent() {
	event, err := orders.ParseEvent([]byte(`{"type": "order.created", "order_id": 1001, "timeout": "15m"}`))
	fmt.Println(event.Type, event.OrderID, event.Timeout, err)
	// Output: order.created 1001 15m0s <nil>
}
