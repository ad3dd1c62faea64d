module github.com/klink/klink/bench

go 1.26.0

require (
	github.com/klink/klink v0.0.0
	github.com/stretchr/testify v1.12.1
)

require (
	github.com/pavlo-v-chernykh/keystore-go/v4 v4.6.0 // indirect
	github.com/twmb/franz-go/pkg/kmsg v1.15.1 // indirect
	go.yaml.in/yaml/v3 v3.0.5 // indirect
	golang.org/x/crypto v0.62.0 // indirect
	golang.org/x/sys v0.51.0 // indirect
)

replace github.com/klink/klink => ..
