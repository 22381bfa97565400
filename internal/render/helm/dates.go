package helm

import "time"

// watchDates has Sprig's date functions call now. They read the clock for whatever is no time, such as Helm 2's .Release.Time.
func (g *generators) watchDates() {
	now, _ := g.funcs["now"].(func() (time.Time, error))
	sprigs, _ := g.sprig["dateInZone"].(func(string, any, string) string)
	inZone := func(layout string, date any, zone string) (text string, err error) {
		switch date.(type) {
		case time.Time, *time.Time, int, int32, int64:
		default:
			date, err = now()
		}
		return sprigs(layout, date, zone), err
	}
	g.funcs["dateInZone"] = inZone
	g.funcs["date_in_zone"] = inZone
	g.funcs["date"] = func(layout string, date any) (string, error) { return inZone(layout, date, "Local") }
	g.funcs["htmlDateInZone"] = func(date any, zone string) (string, error) { return inZone(time.DateOnly, date, zone) }
	g.funcs["htmlDate"] = func(date any) (string, error) { return inZone(time.DateOnly, date, "Local") }
}
