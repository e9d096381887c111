package rocketmq

import (
	"context"
	"errors"
	"slices"
	"strconv"

	"github.com/gantrymq/gantry/remoting"
	"github.com/gantrymq/gantry/remoting/body"
)

// Addresses returns those of the name servers.
func (d *Directory) Addresses() []string { return slices.Clone(d.addresses) }

// gather returns the answers of the name servers that give one, and what went wrong with the others.
func gather[T any](ctx context.Context, d *Directory, ask func(context.Context, *Client) (T, error)) (answers []T, _ error) {
	all := make([]T, len(d.addresses))
	failures := d.each(ctx, func(ctx context.Context, i int, c *Client) (err error) {
		all[i], err = ask(ctx, c)
		return err
	})
	for i, failure := range failures {
		if failure == nil {
			answers = append(answers, all[i])
		}
	}
	return answers, errors.Join(failures...)
}

// Values returns an entry of the key-value table from each name server that answers. One that lacks it gives nil.
func (d *Directory) Values(ctx context.Context, namespace, key string) ([]*string, error) {
	return gather(ctx, d, func(ctx context.Context, c *Client) (*string, error) {
		switch reply, err := c.call(ctx, request(remoting.GetKVConfig, field("namespace", namespace), field("key", key))); {
		case Refused(err, remoting.QueryNotFound):
			return nil, nil
		case err != nil:
			return nil, err
		default:
			return new(reply.Fields.Get("value")), nil
		}
	})
}

// PutValue writes an entry on every name server, or with nil removes it.
func (d *Directory) PutValue(ctx context.Context, namespace, key string, value *string) error {
	if value == nil {
		return d.Tell(ctx, request(remoting.DeleteKVConfig, field("namespace", namespace), field("key", key)))
	}
	return d.Tell(ctx, request(remoting.PutKVConfig, field("namespace", namespace), field("key", key), field("value", *value)))
}

// Perms returns, from each name server that answers, a broker name's permission in the routes of those topics that it has.
func (d *Directory) Perms(ctx context.Context, broker string, topics []string) ([][]int32, error) {
	return gather(ctx, d, func(ctx context.Context, c *Client) (perms []int32, _ error) {
		for _, topic := range topics {
			route, err := fetch[body.Route](ctx, c, request(remoting.GetRoute, field("topic", topic)))
			if err != nil && !Refused(err, remoting.TopicNotExist) {
				return nil, err
			}
			for _, queues := range route.Queues {
				if queues.Broker == broker {
					perms = append(perms, queues.Perm)
				}
			}
		}
		return perms, nil
	})
}

// SetWritePerm opens or closes all of a broker name's topics in every name server's routes, whatever the topics' own
// permissions, and returns how many there are. It lasts until the broker registers them again.
func (d *Directory) SetWritePerm(ctx context.Context, broker string, writable bool) (topics int, _ error) {
	code, count := remoting.WipeWritePerm, "wipeTopicCount"
	if writable {
		code, count = remoting.AddWritePerm, "addTopicCount"
	}
	counts, err := gather(ctx, d, func(ctx context.Context, c *Client) (int, error) {
		reply, err := c.call(ctx, request(code, field("brokerName", broker)))
		if err != nil {
			return 0, err
		}
		return strconv.Atoi(reply.Fields.Get(count))
	})
	return slices.Max(append(counts, 0)), err
}
