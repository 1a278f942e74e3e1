package function

import "context"

// Retention applies MEMANTO_RETENTION once a day, however often it is invoked. It does not return.
func Retention() {
	start(func(ctx context.Context, p *process) (func(context.Context) error, error) {
		if err := p.env.Require("MEMANTO_RETENTION"); err != nil {
			return nil, err
		}
		app, err := p.newApp(ctx)
		return func(ctx context.Context) error {
			ctx, cancel := withReportMargin(ctx)
			defer cancel()
			return app.RunRetention(ctx, p.log.Logger)
		}, err
	})
}
