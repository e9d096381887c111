package ctl

import (
	"net/url"
	"strings"

	"github.com/spf13/pflag"

	"github.com/gantrymq/gantry/admin/api"
)

// scopeFlags say what an import or an export covers.
type scopeFlags struct {
	broker     string
	allBrokers bool
	only       []string
}

func addScopeFlags(flags *pflag.FlagSet) *scopeFlags {
	f := &scopeFlags{}
	flags.StringVar(&f.broker, "broker", "", "the broker name, if there are several")
	flags.BoolVar(&f.allBrokers, "all-brokers", false, "every broker name, each in a folder of its name")
	flags.StringSliceVar(&f.only, "only", nil, "these of topics, groups and offsets")
	return f
}

func (f scopeFlags) query() (url.Values, error) {
	query := url.Values{"broker": {f.broker}, "only": {strings.Join(f.only, ",")}}
	if _, err := api.ParseOnly(query.Get("only")); err != nil {
		return nil, invalid("--only %v", err)
	}
	if f.allBrokers && f.broker != "" {
		return nil, invalid("pass --broker or --all-brokers, not both")
	} else if f.allBrokers {
		query.Set("allBrokers", "true")
	}
	return query, nil
}
