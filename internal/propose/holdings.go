package propose

import (
	"fmt"
	"slices"
	"strings"
)

// counter is a column that may be stock, with the release that would give back to it.
type counter struct {
	named
	release release
}

// findHoldings proposes stock and coupons. The schema cannot show that an unpaid
// order holds them, so what nobody has confirmed is written as a comment.
func (p *proposer) findHoldings() {
	counters := p.counters()
	q := question{
		flag: "--stock", given: strings.Join(p.flags.Stock, ","), found: spell(counters), proposal: "none",
		text: "Which of these, separated by commas, does the shop change when an order is made, before it is paid?",
		take: func(answer string) error { return takeCounters(counters, answer) },
	}
	if q.given != "" || p.answers != nil && len(counters) > 0 {
		p.settle(q)
	}
	for _, c := range counters {
		p.file.Release = append(p.file.Release, c.release)
	}
	switch {
	case len(counters) == 0:
		p.advice = append(p.advice, "No stock was recognised, so none will be given back; the file has an example to fill in.")
	case !slices.ContainsFunc(counters, func(c counter) bool { return c.release.Confirmed }):
		p.advice = append(p.advice, printable("No stock will be given back until you uncomment a release. Found: "+strings.Join(spell(counters), ", ")))
	}

	for _, l := range like(p.links(), couponsName) {
		if l.by.Nullable && l.to == p.id.SQL {
			p.file.Then = append(p.file.Then, fmt.Sprintf("UPDATE %s SET %s = NULL WHERE %[2]s = $1", l.SQL, l.by.SQL))
			p.advice = append(p.advice, printable(l.SQL+" looks like coupons; uncomment `then` to free them."))
		}
	}
}

func takeCounters(counters []counter, answer string) error {
	if strings.EqualFold(answer, "none") {
		return nil
	}
	var chosen []string
	for name := range strings.SplitSeq(answer, ",") {
		if len(counters) == 0 {
			return fmt.Errorf("cannot tell how an order's lines lead to %q; leave the flag out, and fill in the file's example", name)
		}
		var c counter
		if err := choice(question{}, counters, nil, &c).take(strings.TrimSpace(name)); err != nil {
			return err
		}
		chosen = append(chosen, c.SQL)
	}
	for _, sql := range chosen { // only the first way to each, or it would be given back twice
		counters[slices.IndexFunc(counters, func(c counter) bool { return c.SQL == sql })].release.Confirmed = true
	}
	return nil
}

// counters lists the stock-like columns of each table in which a line of an order names one row.
func (p *proposer) counters() (all []counter) {
	links := p.links()
	// Several tables may have a quantity; shipments and returns are not the lines.
	slices.SortStableFunc(links, func(a, b link) int { return len(like([]link{b}, linesName)) - len(like([]link{a}, linesName)) })
	for _, lines := range links {
		quantities := where(like(lines.Columns, quantityName), column.isNumber)
		if len(quantities) == 0 {
			continue
		}
		for _, stock := range p.tables {
			if stock.SQL == p.orders.SQL || slices.ContainsFunc(links, func(l link) bool { return l.SQL == stock.SQL }) {
				continue
			}
			key, values := p.wayTo(stock, lines)
			for _, c := range where(like(stock.Columns, stockName), column.isNumber) {
				name := named{stock.Name + "." + c.Name, stock.SQL + "." + c.SQL}
				if key == nil || notStockName.MatchString(snake(c.Name)) || slices.Contains(spell(all), name.SQL) {
					continue
				}
				amount := "l." + quantities[0].SQL
				if reservedName.MatchString(snake(c.Name)) {
					amount = "-" + amount
				}
				all = append(all, counter{name, release{Table: stock.SQL, Key: key, Column: c.SQL, Amounts: p.amounts(lines, append(slices.Clip(values), amount))}})
			}
		}
	}
	return all
}

func (p *proposer) amounts(lines link, selected []string) string {
	from, id := lines.SQL+" l", "l."+lines.by.SQL
	if lines.to != p.id.SQL || slices.ContainsFunc(selected, func(s string) bool { return strings.HasPrefix(s, "o.") }) {
		from, id = fmt.Sprintf("%s JOIN %s o ON o.%s = %s", from, p.orders.SQL, lines.to, id), "o."+p.id.SQL
	}
	return fmt.Sprintf("SELECT %s FROM %s WHERE %s = ANY($1)", strings.Join(selected, ", "), from, id)
}

// wayTo finds a unique key of stock for which a line, l, with its order, o, has the values.
func (p *proposer) wayTo(stock table, lines link) (key, values []string) {
	for _, names := range stock.Keys {
		key, values = nil, nil
		for _, k := range where(stock.Columns, func(c column) bool { return slices.Contains(names, c.Name) }) {
			leads := func(c column) bool { return c.leadsTo(stock, k) }
			if i := slices.IndexFunc(lines.Columns, leads); i >= 0 {
				key, values = append(key, k.SQL), append(values, "l."+lines.Columns[i].SQL)
			} else if i := slices.IndexFunc(p.orders.Columns, leads); i >= 0 && len(names) > 1 {
				key, values = append(key, k.SQL), append(values, "o."+p.orders.Columns[i].SQL)
			}
		}
		if len(key) == len(names) {
			return key, values
		}
	}
	return nil, nil
}

// leadsTo reports whether c holds values of the column k of t: by a foreign key
// to it or to the same place, or else by its name.
func (c column) leadsTo(t table, k column) bool {
	if to := c.References; to.Table != "" && (to.Table == t.SQL || k.References.Table != "" || snake(k.Name) == "id") {
		return to.Table == t.SQL && to.Column == k.SQL || to == k.References
	}
	name, key := snake(c.Name), snake(k.Name)
	if key != "id" {
		return c.isNumber() == k.isNumber() && strings.HasSuffix("_"+name, "_"+key)
	}
	// product_sku_id may name a row of products, skus or sku_stock.
	thing, isID := strings.CutSuffix(name, "_id")
	thing = thing[strings.LastIndexByte(thing, '_')+1:]
	tail := strings.TrimSuffix(strings.TrimSuffix(snake(t.Name), "s"), "_stock")
	return isID && c.isNumber() == k.isNumber() && strings.HasSuffix("_"+tail, "_"+thing)
}
