package main

import (
	"context"
	"io"
	"log/slog"
	"net"
	"net/http"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	"golang.org/x/net/netutil"

	"github.com/klink/klink/klinkprom"
	"github.com/klink/klink/proxy"
)

const (
	// metricsTimeout is Prometheus's default for a scrape.
	metricsTimeout = 10 * time.Second
	// maxScrapers keeps the metrics port from using up the descriptors that Kafka's clients need.
	maxScrapers = 64
)

// serveMetrics serves until the caller closes the result.
func serveMetrics(addr string, p *proxy.Proxy, log *slog.Logger) (io.Closer, error) {
	ln, err := net.Listen("tcp", addr)
	if err != nil {
		return nil, err
	}
	registry := prometheus.NewRegistry()
	registry.MustRegister(
		klinkprom.NewCollector("proxy", p.Stats),
		collectors.NewGoCollector(),
		collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}),
	)
	routes := http.NewServeMux()
	routes.Handle("GET /metrics", promhttp.HandlerFor(registry, promhttp.HandlerOpts{}))
	routes.Handle("GET /healthz", healthHandler(p.Live))
	routes.Handle("GET /readyz", healthHandler(func(context.Context) error { return p.Ready() }))
	server := &http.Server{
		Handler:     http.TimeoutHandler(routes, metricsTimeout, "the proxy does not respond\n"),
		ReadTimeout: metricsTimeout, WriteTimeout: 2 * metricsTimeout,
		ErrorLog: slog.NewLogLogger(log.Handler(), slog.LevelWarn),
	}
	go func() { _ = server.Serve(netutil.LimitListener(ln, maxScrapers)) }() // It ends at Close.
	log.Info("serving metrics", "addr", ln.Addr().String())
	return server, nil
}

func healthHandler(check func(context.Context) error) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if err := check(r.Context()); err != nil {
			http.Error(w, err.Error(), http.StatusServiceUnavailable)
			return
		}
		_, _ = io.WriteString(w, "ok\n") // Nobody is left to tell if the scraper has gone.
	}
}
