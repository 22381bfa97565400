package cli

import (
	"github.com/spf13/cobra"

	"garboard.dev/garboard/internal/report"
)

func imagesCommand(streams Streams) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "images [PATH...]",
		Short: "List the container images that the add-ons need",
		Long: `List the images to mirror, one to a line: those of containers, and those that an
operator is given in a custom resource, an argument, a variable or a ConfigMap.` + asksWhenNeeded,
		Example: "  garboard images\n  garboard images --offline -o json",
	}
	return inspect(cmd, streams, false, []string{"text", "json"}, showPlan(func(in *inspection) error {
		images, warnings := report.Images(in.plan, in.input.Secrets())
		printer(in.Err).Warnings(warnings)
		if in.format.value == "json" {
			return report.ImagesJSON(in.Out, images)
		}
		for _, image := range images {
			printer(in.Out).Line("%s", image.Image)
		}
		return nil
	}))
}
