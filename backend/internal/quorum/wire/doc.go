// Package wire is the protocol that observers and voters speak beside that of their log.
package wire
