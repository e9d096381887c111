package auth

import (
	"context"

	"github.com/hashicorp/go-hclog"

	"github.com/gantrymq/gantry/internal/security/reload"
	"github.com/gantrymq/gantry/remoting"
)

// Signer signs Gantry's own requests to brokers, with credentials that follow their file.
type Signer struct {
	file *reload.Files[Credentials]
	path string
}

// NewSigner reads a file in the shape of mqadmin's tools.yml.
func NewSigner(path string) (*Signer, error) {
	file, err := reload.Load(func(contents [][]byte) (*Credentials, error) {
		credentials, err := parseCredentials(contents[0])
		return &credentials, err
	}, path)
	return &Signer{file, path}, err
}

// Follow reloads the file until ctx ends.
func (s *Signer) Follow(ctx context.Context, log hclog.Logger) {
	s.file.Follow(ctx, func(err error) { logReload(log, s.path, err) })
}

// lastVersionWithoutUniqueKey is the ordinal of RocketMQ 4.9.3. A 4.x broker leaves that field
// out of every signature, and a 5.x broker out of those of callers up to this version.
const lastVersionWithoutUniqueKey = 399

// Sign signs a request so that both 4.x and 5.x brokers accept it.
//
// It leaves unsigned the two whose header a broker copies to a consumer. A signature covers
// neither the code nor the fields' names, so the consumer could send it on as any request.
func (s *Signer) Sign(request *remoting.Command) *remoting.Command {
	if request.Code == remoting.GetConsumerRunningInfo || request.Code == remoting.ConsumeMessageDirectly {
		return Unsigned(request)
	}
	signed := s.file.Current().sign(request, uniqueKeyField)
	if _, isKeyQuery := request.Fields.Lookup(uniqueKeyField); isKeyQuery {
		signed.Version = lastVersionWithoutUniqueKey
	}
	return signed
}
