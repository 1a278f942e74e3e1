// Package cluster tests and measures several servers on one PostgreSQL database, through the built command.
package cluster
