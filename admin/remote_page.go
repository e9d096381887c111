package admin

import (
	"iter"
	"math"

	"github.com/gantrymq/gantry/fsm"
	"github.com/gantrymq/gantry/remoting"
	"github.com/gantrymq/gantry/remoting/body"
)

// page is the part of a table that a 5.5 tool asks for. Older ones ask for all.
type page struct {
	first, size int64
	// version is that of the pages so far, as JSON.
	version string
}

func (c *call) readPage(firstKey, sizeKey string) page {
	return page{
		first:   c.fields.numberOr(firstKey, 0, 0, math.MaxInt32),
		size:    c.fields.numberOr(sizeKey, math.MaxInt32, 1, math.MaxInt32),
		version: c.Fields.Get("dataVersion"),
	}
}

// forVersion starts over if the table has changed since the earlier pages.
func (p page) forVersion(current body.DataVersion) page {
	var known body.DataVersion
	if remoting.UnmarshalBody([]byte(p.version), &known) == nil && known != current {
		p.first = 0
	}
	return p
}

// cut returns a page of rows and the count of them all. The tool stops when it is
// one row short, so a page takes the next row too if that is the last.
func cut[Row any](all iter.Seq[Row], p page) (rows []Row, total int64) {
	for row := range all {
		if total >= p.first && total <= p.first+p.size {
			rows = append(rows, row)
		}
		total++
	}
	if total > p.first+p.size+1 {
		rows = rows[:p.size]
	}
	return rows, total
}

func dataVersion(v fsm.ConfigVersion) body.DataVersion {
	return body.DataVersion{Counter: v.Counter, UnixMillis: v.UnixMillis}
}
