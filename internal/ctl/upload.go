package ctl

import (
	"bytes"
	"fmt"
	"io"
	"maps"
	"net/url"

	"github.com/gantrymq/gantry/admin/api"
)

// upload is a change whose body is a file.
func (a *app) upload(path string, parameters url.Values, contentType string, data []byte) changeRequest {
	return func(options api.ChangeOptions) exchange {
		query := optionsQuery(options)
		maps.Copy(query, parameters)
		return exchange{path: path + queryOf(query), contentType: contentType, timeout: bulkTimeout, body: func() (io.Reader, error) {
			if len(data) < progressFrom {
				return bytes.NewReader(data), nil
			}
			return &progress{out: a.Err, data: bytes.NewReader(data), dryRun: options.DryRun}, nil
		}}
	}
}

// progressFrom is the size from which a change takes long enough to report on.
const progressFrom = 1 << 20

// progress reports each quarter of an upload, and what happens after it.
type progress struct {
	out      io.Writer
	data     *bytes.Reader
	dryRun   bool
	quarters int64
}

func (p *progress) Read(buffer []byte) (int, error) {
	n, err := p.data.Read(buffer)
	total := p.data.Size()
	if quarters := 4 * (total - int64(p.data.Len())) / total; quarters > p.quarters {
		p.quarters = quarters
		fmt.Fprintf(p.out, "Sent %d%% of %.1f MiB.\n", 25*quarters, float64(total)/(1<<20))
		if quarters == 4 && p.dryRun {
			fmt.Fprintln(p.out, "Checking and comparing...")
		} else if quarters == 4 {
			fmt.Fprintln(p.out, "Checking, comparing and replicating...")
		}
	}
	return n, err
}
