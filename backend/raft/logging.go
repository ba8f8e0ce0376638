package raft

import (
	"context"
	"log/slog"
	"strings"

	"github.com/hashicorp/go-hclog"
)

// libraryLogger routes hashicorp/raft's log into log. The library calls every election and lost
// connection a warning or an error, so its errors are logged at Info and the rest at Debug.
func libraryLogger(lifetime context.Context, log *slog.Logger) hclog.Logger {
	level := hclog.Error
	if log.Enabled(lifetime, slog.LevelDebug) {
		level = hclog.Info
	}
	output := logWriter{lifetime: lifetime, log: log}
	return hclog.New(&hclog.LoggerOptions{Level: level, Output: output, DisableTime: true})
}

type logWriter struct {
	// lifetime is the voter's. Once it has ended, the library's errors are only about sockets that the voter has closed.
	lifetime context.Context
	log      *slog.Logger
}

func (w logWriter) Write(line []byte) (int, error) {
	tag, text, _ := strings.Cut(string(line), " ")
	level := slog.LevelDebug
	if tag == "[ERROR]" && w.lifetime.Err() == nil {
		level = slog.LevelInfo
	}
	w.log.Log(w.lifetime, level, "hashicorp/raft", "says", strings.TrimSpace(text))
	return len(line), nil
}
