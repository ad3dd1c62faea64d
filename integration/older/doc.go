// Package older logs in to Kafka 3.9, Kafka 2.8 and franz-go's kfake, and checks the causes of the common mistakes
// there. Run it with `make long`.
package older
