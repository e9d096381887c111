package metrics

import "github.com/gantrymq/gantry/internal/security/certs"

// WatchCertificates has each scrape ask when the node's certificates expire. It must come before the first.
func (m *Metrics) WatchCertificates(expiries func() []certs.Expiry) {
	m.own = append(m.own, collector(func(out sink) {
		ends := out.gauge("gantry_certificate_expiry_timestamp_seconds", "When the first certificate in a flag's file expires.", "flag", "subject")
		for _, end := range expiries() {
			ends.add(float64(end.At.Unix()), string(end.Use), end.Subject)
		}
	}))
}
