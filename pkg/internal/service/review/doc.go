// Package review implements the review queue. [List] returns the pending proposals, quarantines, conflicts and memories
// with stale dependencies. [Decide] records a verdict on one of them, and applies its effect in the same append where
// there is one. The author of a proposal cannot approve it, and only an admin can decide a quarantine.
package review
