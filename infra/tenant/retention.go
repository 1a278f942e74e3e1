package tenant

import "slices"

// addRetention invokes the function every hour. It applies the rules once a day, and again after a failure or a timeout.
func (b *builder) addRetention() error {
	if b.Retention == "" {
		return nil
	}
	fn, err := b.addFunction(functionSpec{
		id: "Retention", description: "erases what has outlived its retention rules", timeoutSeconds: 900,
		// The indexer removes erased text from the semantic index, so this function needs no provider.
		env: b.tables().merge(variables{
			"MEMANTO_RETENTION": b.Retention, "MEMANTO_TIMEZONE": b.Timezone, "MEMANTO_INDEX": "none", "MEMANTO_ANSWER": "none",
		}),
		statements: slices.Concat(b.allowRead(), b.allowAppend(), b.allowErase(), b.allowPersistedIndexes()),
	})
	if err != nil {
		return err
	}
	b.addSchedule("RetentionSchedule", fn, 60)
	b.addAlarm("RetentionFailed", "A scheduled run of retention failed. Run memanto-mcp retention runs, and read the function's log.",
		fn.MetricErrors(nil), 1)
	return nil
}
