"""generate() on GPT-2 with temperature, top-k and top-p, for three batches of padded prompts."""

import torch
from marked_generation import sequence
from torch.nn.utils.rnn import pad_sequence
from transformers import GenerationConfig, GPT2Config, GPT2LMHeadModel

PAD, END, NEW_TOKENS = 0, 1, 12


class Completer:
    def __init__(self):
        config = GPT2Config(
            vocab_size=1000, n_embd=64, n_layer=2, n_head=4, bos_token_id=END, eos_token_id=END
        )
        self.model = GPT2LMHeadModel(config).half().cuda().eval()
        self.settings = GenerationConfig(
            do_sample=True,
            temperature=0.8,
            top_k=40,
            top_p=0.9,
            repetition_penalty=1.1,
            max_new_tokens=NEW_TOKENS,
            pad_token_id=PAD,
            eos_token_id=END,
        )

    def complete(self, prompts):
        ids = pad_sequence(prompts, batch_first=True, padding_value=PAD, padding_side="left")
        with sequence(NEW_TOKENS, padded=True):
            output = self.model.generate(
                ids.cuda(),
                attention_mask=ids.ne(PAD).long().cuda(),
                generation_config=self.settings,
            )
        return output[:, ids.size(1) :].cpu()


if __name__ == "__main__":
    completer = Completer()
    for lengths in [(9, 14, 11, 20), (33, 5, 27, 30), (12, 16)]:
        completions = completer.complete([torch.randint(2, 1000, (n,)) for n in lengths])
        assert completions.shape == (len(lengths), NEW_TOKENS)
