// Package namecheck implements check_names, the conflict-of-interest search for people and organizations.
//
// [Names] searches every readable version in a scope, including past and proposed ones. It also follows the aliases and
// related parties of each matching party, for up to two rounds. It returns a verdict and the matching workspaces for each
// name, and reports in Incomplete whatever it could not search. Its receipt records the verdicts even if nothing matched.
package namecheck
