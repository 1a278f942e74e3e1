// Package memorytool is a backend for Anthropic's memory tool. [Run] executes one command. Each file is a memory, and each
// edit is a new version of it. The replies match the reference implementation word for word.
package memorytool
