"""generate() on Llama in bf16: greedy answers of different lengths to five prompts, one by one."""

import models
import torch
from marked_generation import sequence
from transformers import AutoModelForCausalLM, LlamaConfig

config = LlamaConfig(
    vocab_size=1000,
    hidden_size=128,
    intermediate_size=352,
    num_hidden_layers=3,
    num_attention_heads=4,
    num_key_value_heads=2,
    pad_token_id=0,
)
model = AutoModelForCausalLM.from_config(config, dtype=torch.bfloat16).to("cuda").eval()

for prompt_length, answer_length in [(17, 10), (90, 7), (6, 12), (280, 5), (41, 11)]:
    prompt = models.text(1, prompt_length)
    with sequence(answer_length):
        inputs = {"input_ids": prompt.cuda(), "attention_mask": torch.ones_like(prompt).cuda()}
        output = model.generate(**inputs, max_new_tokens=12, do_sample=False)
    answer = output[0, prompt_length:].tolist()
    assert len(answer) == answer_length
    print(answer)
