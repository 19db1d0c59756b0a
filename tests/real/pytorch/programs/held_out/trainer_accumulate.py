"""The Trainer on BERT: 3 micro-batches of varying length, bf16, 4 eval batches every 6 steps."""

import random

import torch
from marked_trainer import LOCAL, MarkedTrainer
from torch.nn.utils.rnn import pad_sequence
from transformers import BertConfig, BertForSequenceClassification, TrainingArguments


def reviews(count):
    return [
        {"input_ids": torch.randint(1, 1000, (random.randint(8, 60),)), "labels": number % 3}
        for number in range(count)
    ]


def collate(examples):
    ids = pad_sequence([example["input_ids"] for example in examples], batch_first=True)
    labels = torch.tensor([example["labels"] for example in examples])
    return {"input_ids": ids, "attention_mask": (ids != 0).long(), "labels": labels}


def accuracy(prediction):
    return {"accuracy": (prediction.predictions.argmax(-1) == prediction.label_ids).mean()}


def main():
    random.seed(0)
    config = BertConfig(
        vocab_size=1000,
        hidden_size=64,
        intermediate_size=128,
        num_hidden_layers=2,
        num_attention_heads=4,
        num_labels=3,
    )
    arguments = TrainingArguments(
        max_steps=18,
        per_device_train_batch_size=4,
        per_device_eval_batch_size=8,
        gradient_accumulation_steps=3,
        bf16=True,
        warmup_steps=3,
        weight_decay=0.01,
        eval_strategy="steps",
        eval_steps=6,
        logging_steps=4,
        disable_tqdm=True,
        **LOCAL,
    )
    MarkedTrainer(
        model=BertForSequenceClassification(config),
        args=arguments,
        data_collator=collate,
        train_dataset=reviews(240),
        eval_dataset=reviews(30),
        compute_metrics=accuracy,
    ).train()


if __name__ == "__main__":
    main()
