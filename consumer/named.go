package consumer

import (
	"regexp"
	"slices"

	"github.com/lapse/lapse/internal/stream"
	"github.com/lapse/lapse/orders"
)

// maxNamed bounds the orders that one bad event can have held.
const maxNamed = 100

// mention finds an order's ID in text that may be cut short, too long to parse,
// quoted twice, or only nearly JSON.
var mention = regexp.MustCompile(`(?i)order_?id\\?["']?\s*:\s*(?:("(?:[^"\\]|\\.)*")|(-?\d+)|'([^']*)'|\\"([^"\\]*)\\")`)

// namedOrders lists the orders that a malformed entry may have been about.
func namedOrders(entry *stream.Entry) (ids []orders.ID) {
	ids = append(ids, orders.ID(entry.Field("order_id")))
	for name := range entry.Values {
		for _, found := range mention.FindAllStringSubmatch(entry.Field(name), maxNamed) {
			id := orders.ID(found[2] + found[3] + found[4])
			if found[1] != "" {
				parsed, _ := orders.ParseFields([]byte(`{"order_id":` + found[1] + `}`))
				id = orders.ID(parsed.OrderID)
			}
			ids = append(ids, id)
		}
	}
	ids = slices.DeleteFunc(ids, func(id orders.ID) bool { return id.Validate() != nil })
	return ids[:min(len(ids), maxNamed)]
}
