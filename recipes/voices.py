"""Generates the speech that ships for learning from recordings. Needs piper-tts.

Usage: voices.py OUTPUT_FOLDER

Bryce Beattie trained the three Piper voices on public-domain recordings from LJ Speech and LibriVox.
"""

import sys
from pathlib import Path

import numpy as np
import soundfile
import soxr
from huggingface_hub import hf_hub_download
from piper import PiperVoice, SynthesisConfig

RATE = 24_000
VOICES = {
    "john": "en/en_US/john/medium/en_US-john-medium.onnx",
    "ljspeech": "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx",
    "cori": "en/en_GB/cori/high/en_GB-cori-high.onnx",
}
TURNS = ("john", "ljspeech", "john", "cori")  # As much of a low voice as of high ones.
PASSAGES = """
Could you shut the kitchen window before the storm arrives? The forecast says it will reach us by six.
Well, I thought the bridge was closed, so we took the ferry, and that cost us nearly two hours.
She measured the flour, whisked three eggs, and then found that the oven had never been switched on.
Thanks for holding. Your parcel left the depot on Thursday, and should be with you by noon tomorrow.
No, no, not that one! The blue folder, just behind the lamp. Yes, that's it. Pass it over, please.
Huge waves rolled over the harbour wall, and the fishing boats tugged at their ropes all night long.
My uncle grows peaches, figs and a few rows of beans. He gives most of them away to the neighbours.
How much is a return to the airport? Forty five? Oh dear. Is there anything cheaper after nine?
The judge asked whether anyone had seen the van, but the witnesses just shook their heads in silence.
Um, so, the first thing we noticed was a faint smell of smoke. Then all of the lights went out.
Zebras usually graze in the cool of the morning, while their foals doze among the thorn bushes.
If you move the sofa a little to the left, there ought to be room for both chairs and the piano.
Good evening, and welcome back. This week we look at why young people are leaving the northern valleys.
I enjoy cycling, although these hills are awful. Last June I pushed the bike more than I rode it.
Six thick sheets of glass were stacked beside the church, each wrapped in straw and tied with string.
Hello? Can you hear me now? Right. I was saying that the meeting has moved to room two hundred and eight.
The children made a raft from old oil drums. It floated for about a minute, which pleased them hugely.
Nobody knew the author's real name, and her publisher, who surely did, would only smile and pour more tea.
Turn right at the garage, follow the canal for half a mile, and look out for a yellow wooden gate.
Ah, what a view! On a clear day you can count eleven islands, and sometimes even the mainland.
A sharp frost in April spoiled the cherries, but the apples and plums came through it rather well.
We've checked the figures twice. Sales rose in the spring, fell in August, and have been level since.
Why would anyone leave a perfectly good umbrella on the train? I have found three of them this month.
Breathe in slowly, hold it for a moment, and let it go. Now raise your arms as high as you can.
Her voice was low and a bit hoarse, yet every word carried to the very back of the crowded hall.
The engine coughed, shuddered, and finally caught. Joe wiped his hands and gave us a cheerful wave.
Okay, let me think. You need butter, sugar, ginger, and, what else? Oh yes, a pinch of salt.
Through the long winter they mended nets, told the same old jokes, and waited for the ice to thin.
""".strip().splitlines()

for name, path in VOICES.items():
    voice = PiperVoice.load(*(hf_hub_download("rhasspy/piper-voices", path + end) for end in ("", ".json")))
    for number, passage in enumerate(PASSAGES):
        if TURNS[number % len(TURNS)] == name:
            manner = SynthesisConfig(length_scale=(0.85, 1, 1.1)[number % 3], normalize_audio=False)
            pause = np.zeros(voice.config.sample_rate // 5, np.float32)
            parts = [part for each in voice.synthesize(passage, manner) for part in (each.audio_float_array, pause)]
            sound = soxr.resample(np.concatenate(parts), voice.config.sample_rate, RATE)
            sound *= 0.5 / np.abs(sound).max()
            target = Path(sys.argv[1]) / f"{number:02}-{name}.opus"
            soundfile.write(target, sound, RATE, format="OGG", subtype="OPUS", compression_level=0.88)
