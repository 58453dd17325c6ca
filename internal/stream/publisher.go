package stream

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"

	"github.com/ThreeDotsLabs/watermill-redisstream/pkg/redisstream"
	"github.com/ThreeDotsLabs/watermill/message"
	"github.com/redis/go-redis/v9"
)

const pipelineLength = 1000

var (
	errClosed  = errors.New("stream: closed")
	marshaller redisstream.DefaultMarshallerUnmarshaller
)

// Publisher is a [message.Publisher] that pipelines. It never trims a stream,
// and never closes the client.
type Publisher struct {
	rdb    redis.UniversalClient
	closed atomic.Bool
}

// NewPublisher returns a publisher on rdb.
func NewPublisher(rdb redis.UniversalClient) *Publisher { return &Publisher{rdb: rdb} }

// Publish appends the messages in order. After an error, some may have been appended.
func (p *Publisher) Publish(topic string, messages ...*message.Message) error {
	return p.PublishContext(context.Background(), topic, messages...)
}

// PublishContext is Publish under a context.
func (p *Publisher) PublishContext(ctx context.Context, topic string, messages ...*message.Message) error {
	if p.closed.Load() {
		return errClosed
	}
	for chunk := range slices.Chunk(messages, pipelineLength) {
		pipe := p.rdb.Pipeline()
		for _, msg := range chunk {
			values, err := marshaller.Marshal(topic, msg)
			if err != nil {
				return fmt.Errorf("publish message %s: %w", msg.UUID, err)
			}
			pipe.XAdd(ctx, &redis.XAddArgs{Stream: topic, Values: values})
		}
		if _, err := pipe.Exec(ctx); err != nil {
			return fmt.Errorf("publish to %s: %w", topic, err)
		}
	}
	return nil
}

// Close makes later calls fail.
func (p *Publisher) Close() error {
	p.closed.Store(true)
	return nil
}
