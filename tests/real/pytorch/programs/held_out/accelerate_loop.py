"""An Accelerate loop on Llama: accumulate() over 2 micro-batches, bf16, validation each epoch."""

import models
import outcomes
import torch
import truth
from accelerate import Accelerator
from torch.utils.data import DataLoader
from transformers import LlamaConfig, LlamaForCausalLM, get_linear_schedule_with_warmup

EPOCHS, MICRO_BATCHES = 2, 2


def main():
    outcomes.decide_conditions(outcomes.in_transformers)
    accelerator = Accelerator(gradient_accumulation_steps=MICRO_BATCHES, mixed_precision="bf16")
    config = LlamaConfig(
        vocab_size=1000,
        hidden_size=64,
        intermediate_size=176,
        num_hidden_layers=2,
        num_attention_heads=4,
        use_cache=False,
    )
    model = LlamaForCausalLM(config)
    optimizer = torch.optim.AdamW(model.parameters(), lr=5e-4)
    model, optimizer, schedule, train_loader, val_loader = accelerator.prepare(
        model,
        optimizer,
        get_linear_schedule_with_warmup(optimizer, 2, 16),
        DataLoader(models.text(64, 40), batch_size=4, shuffle=True),
        DataLoader(models.text(16, 40), batch_size=4),
    )

    completed = 0
    for epoch in range(EPOCHS):
        model.train()
        for ids in truth.steps("train", train_loader, MICRO_BATCHES):
            with accelerator.accumulate(model):
                loss = model(input_ids=ids, labels=ids).loss
                accelerator.backward(loss)
                if accelerator.sync_gradients:
                    accelerator.clip_grad_norm_(model.parameters(), 1.0)
                optimizer.step()
                schedule.step()
                optimizer.zero_grad()
            completed += accelerator.sync_gradients

        model.eval()
        losses = []
        for ids in truth.steps("eval", val_loader):
            with torch.no_grad():
                loss = model(input_ids=ids, labels=ids).loss
            losses.append(accelerator.gather_for_metrics(loss.expand(len(ids))))
        accelerator.print(f"epoch {epoch}, step {completed}: {torch.cat(losses).mean():.3f}")
    assert completed == truth.counts["train"]


if __name__ == "__main__":
    main()
