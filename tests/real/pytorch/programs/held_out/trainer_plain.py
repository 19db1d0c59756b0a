"""The Hugging Face Trainer with its defaults: GPT-2, 2 epochs of 10 steps, logging every 5."""

import models
from marked_trainer import LOCAL, MarkedTrainer
from transformers import GPT2Config, GPT2LMHeadModel, TrainingArguments

config = GPT2Config(vocab_size=1000, n_embd=64, n_layer=2, n_head=4, bos_token_id=0, eos_token_id=0)
dataset = [{"input_ids": ids, "labels": ids} for ids in models.text(batch=80, length=32)]
arguments = TrainingArguments(num_train_epochs=2, logging_steps=5, **LOCAL)
print(MarkedTrainer(model=GPT2LMHeadModel(config), args=arguments, train_dataset=dataset).train())
