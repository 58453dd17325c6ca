package orders

import (
	"fmt"
	"strings"
	"time"

	"github.com/xhit/go-str2duration/v2"
)

// ParseDuration reads a duration as Go writes it (90m, 1h30m), and also days
// and weeks (1d, 2w) of 24-hour days. It refuses a negative one.
func ParseDuration(text string) (time.Duration, error) {
	d, err := str2duration.ParseDuration(strings.Join(strings.Fields(text), ""))
	if err != nil || d < 0 {
		return 0, fmt.Errorf("%.60q is not a duration such as 30s, 15m, 2h or 1d", text)
	}
	return d, nil
}
