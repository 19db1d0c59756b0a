"""Marks the Hugging Face Trainer's steps. Its callbacks come too late: after a batch's upload."""

import outcomes
import transformers
import truth

# Nothing is reported, saved or uploaded.
LOCAL = {"output_dir": "output", "report_to": "none", "save_strategy": "no", "push_to_hub": False}


class MarkedBatches:
    def __init__(self, loader):
        self.loader = loader

    def __getattr__(self, name):
        return getattr(self.loader, name)

    def __len__(self):
        return len(self.loader)

    def __iter__(self):
        return truth.steps("eval", self.loader)


class EndOfEpoch(transformers.TrainerCallback):
    def on_epoch_end(self, args, state, control, **others):
        assert state.global_step == truth.counts["train"]
        truth.end()


class MarkedTrainer(transformers.Trainer):
    def __init__(self, **options):
        super().__init__(callbacks=[EndOfEpoch()], **options)
        outcomes.decide_conditions(outcomes.in_transformers)

    def get_batch_samples(self, *arguments):
        truth.begin("train")
        return super().get_batch_samples(*arguments)

    def get_eval_dataloader(self, *arguments):
        return MarkedBatches(super().get_eval_dataloader(*arguments))
