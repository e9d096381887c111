package certs

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/hashicorp/go-hclog"
	"github.com/stretchr/testify/require"
)

func TestExpiriesFollowTheFilesWithoutAConnection(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f, log := newFolder(t), hclog.NewNullLogger()
		served, err := Server(f.path("n1"), f.path("n1-key"), log)
		require.NoError(t, err)
		client, err := NewClient(ClientConfig{CAFile: f.path("ca"), CertFile: f.path("n2-peer"), KeyFile: f.path("n2-peer-key")}, log)
		require.NoError(t, err)
		peer := f.peer(t, "n1")
		left := func() map[Use]time.Duration {
			all := map[Use]time.Duration{}
			for _, end := range append(append(served.Expiries(), peer.Expiries()...), client.Expiries()...) {
				all[end.Use] = time.Until(end.At)
			}
			return all
		}
		require.Equal(t, map[Use]time.Duration{ServedCert: year, PeerCert: year, BrokerCert: year, PeerCA: 20 * year, BrokerCA: 20 * year}, left())

		time.Sleep(2 * year)
		require.Equal(t, -year, left()[ServedCert])
		f.renew(t)
		f.write(t, "ca", newFolder(t).read(t, "ca"), f.read(t, "ca"))
		time.Sleep(time.Hour)
		renewed, oldCA := year-time.Hour, 18*year-time.Hour
		require.Equal(t, map[Use]time.Duration{ServedCert: renewed, PeerCert: renewed, BrokerCert: renewed, PeerCA: oldCA, BrokerCA: oldCA}, left())
	})
}
